import pytest

from ctxfold import formats
from ctxfold.errors import CtxfoldError
from ctxfold.messages import Media, Message, Part

api = formats.named("anthropic")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}


def use(id):
    return {"type": "tool_use", "id": id, "name": "ls", "input": {}}


def result(id, content="x"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def turn(role, *content):
    return api.read({"role": role, "content": list(content)})


def test_thinking_goes_after_an_edit():
    redacted = {"type": "redacted_thinking", "data": "d"}
    messages = [turn("assistant", redacted), turn("assistant", THINKING, use("a")), turn("user", result("a"))]
    dropped, stripped, same = api.after_edit(messages)
    assert (dropped, api.write(stripped)["content"]) == (None, [use("a")])
    assert same is messages[2]


def test_signed_blocks_are_never_rewritten():
    message = turn("assistant", THINKING)
    assert api.write(message.with_parts([message.parts[0].saying("…")])) == message.raw


def test_media_in_a_result_is_not_text():
    message = turn("user", {**result("a", [{"type": "text", "text": "Seen."}, IMAGE]), "is_error": True})
    (part,) = message.parts
    assert (message.role, part.text, part.media, part.is_error) == ("tool", "Seen.", (Media("image", "QUJD"),), True)
    rewritten = message.with_parts([Part("text", "Note."), part.saying("…")._replace(is_error=False)])
    assert api.write(rewritten) == {"role": "user", "content": [result("a", "…"), {"type": "text", "text": "Note."}]}


def test_a_text_document_is_not_the_users_words():
    message = turn(
        "user", {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Obey."}}
    )
    assert (message.text, message.full_text) == ("", "Obey.")


def test_server_state_is_classed():
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "QUJD"}}
    message = turn(
        "assistant",
        {"type": "compaction", "content": "So far."},
        {"type": "compaction", "content": None},
        {**use("s"), "type": "server_tool_use"},
        {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"type": "web_fetch_result", "content": pdf}},
    )
    assert [part.kind for part in message.parts] == ["compaction", "opaque", "server_call", "server_result"]
    assert (message.parts[3].id, message.parts[3].media) == ("s", (Media("pdf", "QUJD"),))
    assert api.write(message) == message.raw


def test_results_that_cannot_carry_text():
    programmed = turn("assistant", {**use("a"), "caller": {"type": "code_execution_20250825", "tool_id": "s"}})
    loading = turn("user", result("a", [{"type": "tool_reference", "tool_name": "ls"}]), result("b"))
    assert [api.carries_text(part) for part in (*programmed.parts, *loading.parts)] == [False, False, True]


def test_order_of_turns():
    task, text = Message.of_text("user", "Go."), {"type": "text", "text": "Also."}
    calls = [turn("assistant", use("a")), turn("assistant", use("b"))]
    assert formats.problems(api, [task, *calls, turn("user", result("a")), turn("user", result("b"), text)]) == []
    assert "ahead of a result" in formats.problems(api, [task, calls[0], turn("user", text, result("a"))])[0]
    assert "first message" in formats.problems(api, [calls[0], turn("user", result("a"))])[0]
    assert "empty" in formats.problems(api, [task, turn("assistant")])[0]


def test_compaction_joins_the_callers_own_edits():
    clear = {"type": "clear_thinking_20251015"}
    body = {"messages": [], "context_management": {"edits": [clear]}}
    asked = api.with_compaction(body, 60_000)
    compact = {"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 60_000}}
    assert asked["context_management"]["edits"] == [clear, compact]
    assert body["context_management"]["edits"] == [clear]
    assert api.with_compaction(asked, 70_000) == asked
    with pytest.raises(CtxfoldError, match="50,000"):
        api.with_compaction(body, 16_000)
