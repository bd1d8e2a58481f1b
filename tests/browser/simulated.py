"""A client without a browser, which sends the same messages and requests as the page's JavaScript."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.browser.driver import CRASH_ERROR_TYPES

_PLAYBACK_SECONDS = 4
_TIMEOUT_SECONDS = 120
_INTERRUPTED = ForwardMsg.FINISHED_EARLY_FOR_RERUN
_OPTION_KEY_PREFIX = "query:show_"


@asynccontextmanager
async def connect_clients(base_url, count):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http_session:
        clients = [SimulatedClient(http_session, base_url) for _ in range(count)]
        for client in clients:
            await client.connect()
        yield clients
        for client in clients:
            await client.close()


class SimulatedClient:
    def __init__(self, http_session: aiohttp.ClientSession, base_url: str) -> None:
        self.http_session, self.base_url = http_session, base_url
        self.crashes: list[str] = []  # tracebacks and crashed jobs
        self.error_messages: list[str] = []  # other displayed errors, such as invalid input or divergence
        self.options: dict[str, list[Any]] = {}  # the values of each display option, by widget id
        self.run_keys: set[str] = set()  # of every run that was on the canvas
        self.text = ""  # the HTML text received since `open`
        self.query_string = ""  # as the server last set it
        self.finished = asyncio.Event()  # set once every frame of the run is loaded
        self._idle = asyncio.Event()
        self._first_frame = asyncio.Event()
        self._widget_ids: dict[str, str] = {}  # by label
        self._fragment_ids: dict[str, str] = {}  # by widget id
        self._widget_values: dict[str, Any] = {}  # by widget id
        self._canvas_data: dict[str, Any] = {}
        self._page_path = ""
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def connect(self) -> None:
        url = f"{self.base_url}_stcore/stream"
        self._socket = await self.http_session.ws_connect(url, protocols=["streamlit"])
        self._start_task("receive", self._receive_messages())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await self._socket.close()

    async def open(self, path: str) -> float:
        """Open `path`, and return the seconds until the first frame."""
        url = urlsplit(path)
        self._page_path, self.query_string = url.path, url.query
        self.options, self._widget_values, self._canvas_data, self.text = {}, {}, {}, ""
        return await self._start_run()

    async def move_slider(self, label: str, value: str) -> float:
        """Set a slider to `value`, and return the seconds until the first frame."""
        self._widget_values[self._widget_ids[label]] = [value]
        return await self._start_run()

    async def select_option(self, widget_id: str, value: Any) -> None:
        self._widget_values[widget_id], self.options = value, {}
        await self._request_rerun()

    async def set_toggle(self, label: str, value: bool) -> None:
        await self.select_option(self._widget_ids[label], value)

    async def wait_for_text(self, text: str) -> None:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while text not in self.text:
                assert not self.crashes
                await asyncio.sleep(0.05)

    async def wait_until_idle(self) -> None:
        """Wait until the script has finished and every frame is loaded."""
        await asyncio.wait_for(self._idle.wait(), _TIMEOUT_SECONDS)
        if self._canvas_data:
            await asyncio.wait_for(self.finished.wait(), _TIMEOUT_SECONDS)

    async def _start_run(self) -> float:
        for name in self._tasks.keys() - {"receive"}:
            self._tasks.pop(name).cancel()
        self._first_frame.clear()
        self.finished.clear()
        start_time = time.perf_counter()
        await self._request_rerun()
        await asyncio.wait_for(self._first_frame.wait(), _TIMEOUT_SECONDS)
        return time.perf_counter() - start_time

    async def _request_rerun(self, fragment_id: str = "") -> None:
        self._idle.clear()
        message = BackMsg()
        request = message.rerun_script
        request.query_string, request.page_name = self.query_string, self._page_path
        request.fragment_id = fragment_id
        for widget_id, value in self._widget_values.items():
            widget_state = request.widget_states.widgets.add(id=widget_id)
            if isinstance(value, list):
                widget_state.string_array_value.data.extend(value)
            elif isinstance(value, bool):
                widget_state.bool_value = value
            elif isinstance(value, str):
                widget_state.string_value = value
            else:
                widget_state.json_value = json.dumps(value)
        await self._socket.send_bytes(message.SerializeToString())

    def _start_task(self, name: str, coroutine: Any) -> None:
        if name in self._tasks:
            self._tasks[name].cancel()
        self._tasks[name] = asyncio.create_task(coroutine)

    def _record_error(self, message: str, is_crash: bool) -> None:
        errors = self.crashes if is_crash else self.error_messages
        errors.append(f"{self._page_path}?{self.query_string}: {message}")

    async def _receive_messages(self) -> None:
        async for packet in self._socket:
            message = ForwardMsg.FromString(packet.data)
            if message.HasField("page_info_changed"):
                self.query_string = message.page_info_changed.query_string
            if message.HasField("script_finished") and message.script_finished != _INTERRUPTED:
                self._idle.set()
                if not self._canvas_data:
                    self._first_frame.set()
            self._handle_element(message.delta.new_element, message.delta.fragment_id)

    def _handle_element(self, element: Any, fragment_id: str) -> None:
        match element.WhichOneof("type"):
            case "exception":
                self._record_error(element.exception.type, is_crash=True)
            case "html" if error_type := re.match(r'<p [^>]*data-error-type="(\w+)"', element.html.body):
                self._record_error(element.html.body, is_crash=error_type[1] in CRASH_ERROR_TYPES)
            case "html":
                self.text += element.html.body
            case "button_group" if _OPTION_KEY_PREFIX in element.button_group.id:
                button_group = element.button_group
                self.options[button_group.id] = [[option.content] for option in button_group.options]
            case "selectbox" if _OPTION_KEY_PREFIX in element.selectbox.id:
                self.options[element.selectbox.id] = list(element.selectbox.options)
            case "slider":
                self._widget_ids[element.slider.label] = element.slider.id
            case "checkbox":
                self._widget_ids[element.checkbox.label] = element.checkbox.id
            case "bidi_component":
                self._mount_component(element.bidi_component, fragment_id)

    def _mount_component(self, component: Any, fragment_id: str) -> None:
        data = json.loads(component.json)
        self._fragment_ids[component.id] = fragment_id
        if component.component_name == "timer":
            event = self._send_event(component.id, {"elapsed": time.time()}, data["milliseconds"] / 1000)
            self._start_task(component.id, event)
        elif component.component_name == "canvas" and data["stream_url"] != self._canvas_data.get(
            "stream_url"
        ):
            self._canvas_data = data
            self.finished.clear()
            self.run_keys.add(data["run"])
            self._start_task("stream", self._stream_frames(component.id, data))

    async def _send_event(self, widget_id: str, value: dict[str, Any], delay_seconds: float) -> None:
        await asyncio.sleep(delay_seconds)
        self._widget_values[widget_id] = value
        await self._request_rerun(self._fragment_ids[widget_id])

    async def _stream_frames(self, widget_id: str, data: dict[str, Any]) -> None:
        """Load every frame, and report the end of playback when a browser would."""
        cached_epochs, start_time = list[int](), time.perf_counter()
        while True:
            query = f"&cached={','.join(map(str, cached_epochs))}&target=0&until=inf"
            async with self.http_session.get(self.base_url + data["stream_url"] + query) as response:
                if response.status != 200:
                    return
                body = json.loads(await response.read())
            cached_epochs += [frame["epoch"] for frame in body["frames"]]
            status = body["status"]
            if status["error"]:
                self._record_error(status["error"], is_crash=status["crashed"])
            self._first_frame.set()
            if status["finished"] and len(cached_epochs) == len(status["epochs"]):
                break
        self.finished.set()
        playback = {"run": data["run"], "epoch": status["best_epoch"] or 0, "mode": "ended", "finished": True}
        playback["navigation_count"] = self._canvas_data.get("navigation_count")
        remaining_seconds = start_time + _PLAYBACK_SECONDS - time.perf_counter()
        await self._send_event(
            widget_id, {"playback": {"value": playback, "time": time.time()}}, remaining_seconds
        )
