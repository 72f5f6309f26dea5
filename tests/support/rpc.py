"""Call the API through jsonrpcclient, which knows nothing of Darpan."""

from dataclasses import dataclass

import jsonrpcclient
import requests

from darpan.web.api.methods import METHODS

FULL_NAMES = {name.rpartition(".")[2]: name for name in METHODS}


@dataclass
class Client:
    address: str
    token: str | None
    bearer: bool = False

    @property
    def headers(self):
        if not self.token:
            return {}
        return {"authorization": f"Bearer {self.token}"} if self.bearer else {"login_key": self.token}

    def send(self, method, **params):
        request = jsonrpcclient.request(FULL_NAMES.get(method, method), params)
        return jsonrpcclient.parse(requests.post(f"{self.address}/rpc/json", json=request, headers=self.headers).json())

    def __call__(self, method, **params):
        response = self.send(method, **params)
        assert isinstance(response, jsonrpcclient.Ok), response
        return response.result

    def upload(self, name, data):
        return requests.post(f"{self.address}/files", data, params={"name": name}, headers=self.headers)

    def download(self, name):
        return requests.get(f"{self.address}/files/{name}", headers=self.headers)
