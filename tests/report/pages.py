"""Reads a report back as a browser would."""

import base64
import io
import json
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text, self.sources, self._pictures = set(), "", [], []
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.sources += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            data = base64.b64decode(attributes["src"].partition(",")[2])
            self._pictures.append((attributes["alt"], data))

    def handle_data(self, data):
        self.text += data

    def files(self, description):
        return [data for alt, data in self._pictures if alt == description]

    def pictures(self, description):
        return [np.array(Image.open(io.BytesIO(data)), int) for data in self.files(description)]


def saved(folder):
    return json.loads((folder / "report.json").read_text())
