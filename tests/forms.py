"""Reads a page's form and sends it as a browser without scripts would."""

from html.parser import HTMLParser
from urllib.parse import urljoin


class Form:
    def __init__(self, person, response, field, number=0):
        """Of the forms that have this field, the first unless `number` says otherwise."""
        reader = _Reader()
        reader.feed(response.content.decode())
        action, self.values = [form for form in reader.forms if field in form[1]][number]
        self.person, self.path = person, urljoin(response.wsgi_request.get_full_path(), action)

    @classmethod
    def on(cls, person, path, field, number=0):
        return cls(person, person.get(path), field, number)

    def send(self, **changes):
        return self.person.post(self.path, **self.values | changes)

    def save(self, **changes):
        return self.person.submit(self.path, **self.values | changes, follow=True)


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.values, self.select, self.textarea = [], {}, None, None

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "form":
            self.values = {}
            self.forms.append((attrs.get("action") or "", self.values))
        elif tag == "textarea":
            self.textarea = self.values.setdefault(name, [])
            self.textarea.append("")
        elif tag == "select":
            self.select = self.values[name] = []
        elif tag == "option" and self.select is not None and ("selected" in attrs or not self.select):
            self.select[:] = [attrs.get("value", "")]
        elif tag == "input" and kind in ("checkbox", "radio"):
            self.values.setdefault(name, []).extend([attrs.get("value", "on")] * ("checked" in attrs))
        elif tag == "input" and name and kind != "file":
            self.values.setdefault(name, []).append(attrs.get("value") or "")

    def handle_data(self, data):
        if self.textarea:
            self.textarea[-1] += data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.select = self.textarea = None
