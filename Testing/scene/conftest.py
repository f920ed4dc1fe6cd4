from Testing.host.fixtures import desktop, mrml_scene  # noqa: F401
