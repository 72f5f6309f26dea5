"""Someone using the review pages over plain HTTP, as a browser without JavaScript does."""

import re
from html import unescape

import requests

from support.installation import LEFT, RIGHT, until

PASSWORD = "a long enough password"


class Visitor:
    def __init__(self, address, name=None):
        self.address, self.http = address, requests.Session()
        self.http.trust_env = False
        if name:
            assert self.sign_in(name).status_code == 303

    def sign_in(self, name, password=PASSWORD, **more):
        return self.post("/sign-in", token=self.token("/sign-in"), name=name, password=password, **more)

    def get(self, path):
        return self.http.get(self.address + path, allow_redirects=False)

    def token(self, path="/chat-spaces"):
        return re.search(r'name="token" value="(\w+)"', self.get(path).text)[1]

    def post(self, path, *, headers=None, files=None, **fields):
        fields = fields if "token" in fields else {"token": self.token(), **fields}
        return self.http.post(self.address + path, fields, files=files, headers=headers, allow_redirects=False)

    def upload(self, left=LEFT, right=RIGHT, saved_run="orders", **fields):
        files = {"left": ("left.csv", left), "right": ("right.csv", right)}
        return self.post(f"/saved-runs/{saved_run}/run", files=files, **fields)

    def run(self, *texts, **options):
        """The path of the finished result."""
        path = self.upload(*texts, **options).headers["location"]
        until(lambda: "data-progress" not in self.get(path).text)
        return path


def texts(html, tag, attributes=""):
    """The text of each element of a kind that does not nest."""
    found = re.findall(rf"<{tag}(?=[ >])[^>]*{attributes}[^>]*>(.*?)</{tag}>", html, re.S)
    return [" ".join(unescape(re.sub(r"<[^>]+>", "", each)).split()) for each in found]


def said(response):
    """A response's status, and the reason that it gives or else its heading."""
    return response.status_code, (texts(response.text, "p", 'role="alert"') or texts(response.text, "h1"))[0]
