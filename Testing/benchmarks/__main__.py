from Testing.reporting import main

if __name__ == "__main__":
    main("Testing.benchmarks", "performance.md")
