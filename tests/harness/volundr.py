import json

from tests.harness.server import Api


class Volundr(Api):
    """The chronicle routes of one space."""

    def __init__(self, api):
        super().__init__(api.http, api.space)

    def request(self, method, path, params=None, **options):
        return super().request(method, f"/volundr{path}", params, **options)

    def chronicle(self, session):
        return self.get(f"/sessions/{session}/chronicle")

    def timeline(self, session, **params):
        return self.get(f"/chronicles/{session}/timeline", **params)

    def mark(self, session, t, kind, label, **fields):
        return self.post(f"/chronicles/{session}/timeline", t=t, type=kind, label=label, **fields)

    def edit(self, chronicle, **fields):
        reply = self.request("PATCH", f"/chronicles/{chronicle}", content=json.dumps(fields))
        assert reply.status_code == 200, reply.text
        return reply.json()

    def delete(self, chronicle):
        assert self.request("DELETE", f"/chronicles/{chronicle}").status_code == 204

    def reforge(self, chronicle):
        return self.post(f"/chronicles/{chronicle}/reforge")

    def chain(self, chronicle):
        return [one["id"] for one in self.get(f"/chronicles/{chronicle}/chain")]
