"""Someone at the PCFlowFilter panel."""

import numpy as np

from pcflow.scene.filtering import layout
from Testing.host import mouse


class Researcher:
    def __init__(self, desktop):
        self.desktop = desktop
        desktop.select("PCFlowFilter")
        self.ui = desktop.panel("PCFlowFilter").panel.ui

    @property
    def message(self):
        self.desktop.settle()
        return self.ui.message.text

    @property
    def cells(self):
        """{quantity: (before, after)}, as far as it can be seen."""
        self.desktop.settle()
        table = self.ui.table
        rows = range(table.rowCount if table.visible else 0)
        texts = [[table.item(row, column).text() for column in range(3)] for row in rows]
        return {label: (before, after) for label, before, after in texts}

    def apply(self, method=None):
        if method:
            mouse.choose(self.ui.methodBox, method)
        mouse.press(self.ui.applyButton)

    def view(self, key):
        self.desktop.settle()
        return self.desktop.view(layout.TAGS[key])

    def colours(self, key, ras):
        """As rendered, at each of these points."""
        view = self.view(key)
        x, y = np.rint([view.position_of(point) for point in ras]).astype(int).T
        return view.picture()[y, x].astype(int)

    def arrow_pixels(self, key):
        """Where unticking the arrows changes the picture."""
        with_arrows = self.view(key).picture()
        mouse.press(self.ui.arrowsBox)
        without = self.view(key).picture()
        mouse.press(self.ui.arrowsBox)
        return (with_arrows != without).any(axis=-1)
