"""Someone at the PCFlowSegmentation panel."""

from pcflow.scene import markups, views
from Testing.host import mouse
from Testing.scene import cases


class User:
    def __init__(self, desktop):
        self.desktop = desktop
        desktop.select("PCFlowSegmentation")
        self.panel = desktop.panel("PCFlowSegmentation").panel
        self.ui = self.panel.ui

    @property
    def scan(self):
        return self.panel.scan

    @property
    def message(self):
        self.desktop.settle()
        return self.ui.message.text

    def view(self, side=views.LEFT):
        return self.desktop.view(side)

    def answer(self, *answers):
        self.desktop.dialogs.answers.extend(answers)

    def open_folder(self, folder):
        self.answer(folder)
        mouse.press(self.ui.folderButton)

    def open_other(self, start_of_text, *answers):
        self.answer(*answers)
        (action,) = [
            a for a in self.panel.opening.menu.actions() if a.text.startswith(start_of_text)
        ]
        action.trigger()
        self.desktop.settle()

    def state(self, **facts):
        for name, text in facts.items():
            mouse.type_into(self.panel.opening.fields[name], text)
        mouse.press(self.ui.factsButton)

    def press_name(self, name):
        mouse.press(self.panel.vessels.name_buttons[name])

    def mark(self, name, side=views.LEFT):
        self.press_name(name)
        mouse.click(self.view(side), cases.ras(cases.click(name).centre))

    def handles(self, name):
        return markups.control_points(self.scan.nodes(name).curve)

    def drag_inwards(self, name, share=0.35, side=views.LEFT):
        """Returns where the handle was dropped."""
        handles = self.handles(name)
        target = handles[0] + share * (handles.mean(axis=0) - handles[0])
        mouse.drag(self.view(side), handles[0], target)
        return target

    def save(self, folder, *answers):
        self.answer(folder, *answers)
        mouse.press(self.ui.saveButton)

    def cells(self, table):
        """A table of the panel as {first cell: [other cells]}."""
        self.desktop.settle()
        rows = [
            [table.item(row, column).text() for column in range(table.columnCount)]
            for row in range(table.rowCount)
        ]
        return {row[0]: row[1:] for row in rows}
