"""Renders reader messages."""

from collections.abc import Sequence

from explorer.app.text import render_text
from explorer.data.messages import Message


def render_messages(messages: Sequence[Message]) -> None:
    """Render warnings first. Command-line hints are omitted, because the app has controls for the options."""
    for message in sorted(messages, key=lambda message: not message.is_warning):
        if message.is_warning:
            render_text(message.text, "notice", bold="Warning:")
        else:
            render_text(message.text)
