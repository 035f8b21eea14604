"""HTTP calls to a monitor in this process, with its token and without a server."""

import asyncio

import httpx

from forewarn.service.web.app import create_app

TOKEN = "a-token-for-the-tests"


class Caller(httpx.Client):
    def __init__(self, monitor):
        app = httpx.ASGITransport(create_app(monitor, TOKEN, ["localhost"], https=False))

        async def answer(request):
            answered = await app.handle_async_request(request)
            content = await answered.aread()
            return httpx.Response(answered.status_code, headers=answered.headers, content=content)

        super().__init__(
            transport=httpx.MockTransport(lambda request: asyncio.run(answer(request))),
            base_url="http://localhost",
            headers={"Authorization": f"Bearer {TOKEN}"},
        )
