import gzip
import json
import lzma

import pytest

from ctxfold import CtxfoldError, formats
from ctxfold.replay import records, transcripts
from tests.replay.damage import check
from tests.replay.samples import KINDS, claude_code, forgetful, lines
from tests.support.runs import assistant, user

AS_SAVED = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "other records": lambda text: '{"type": "start"}\n' + text.replace("\n", '\n{"event": "ping"}\n42\nnull\n[1]\n'),
}


def bodies(text):
    return [transcript.body for transcript in transcripts.parse(text, "log")]


@pytest.fixture
def read(tmp_path):
    def run(data, name="log.jsonl"):
        (tmp_path / name).write_bytes(data)
        return transcripts.read(tmp_path / name)

    return run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("saved", AS_SAVED)
def test_a_log_as_it_is_really_saved_reads_like_a_clean_one(kind, saved, read):
    clean = lines(KINDS[kind]())
    assert read(AS_SAVED[saved](clean).encode()) == read(clean.encode())


@pytest.mark.parametrize("kind", KINDS)
def test_a_json_list_reads_like_json_lines(kind):
    assert bodies(json.dumps(KINDS[kind](), indent=2)) == bodies(lines(KINDS[kind]()))


@pytest.mark.parametrize("api", formats.FORMATS.values(), ids=formats.FORMATS)
def test_each_api_as_a_body_a_list_or_a_message_a_line(api):
    body = formats.convert(list(map(formats.named("chat").read, forgetful(3))), api)
    messages = body[api.list_field]
    assert bodies(json.dumps(body)) == bodies(lines([{"custom_id": "a", "body": body}])) == [body]
    assert bodies(json.dumps(messages)) == bodies(lines(messages)) == [{api.list_field: messages}]


def test_a_list_of_messages_on_each_line_is_a_run_on_each_line():
    runs = transcripts.parse(lines([forgetful(1), forgetful(2)]), "log")
    assert [(run.name, len(run.body["messages"]), run.is_list) for run in runs] == [
        ("log:1", 4, True),
        ("log:2", 6, True),
    ]


def test_an_event_that_looks_like_a_responses_item_is_left_out_of_a_chat_log():
    assert bodies(lines([*forgetful(2), {"type": "tool_call", "ms": 4}])) == [{"messages": forgetful(2)}]


def test_unicode_line_separators_do_not_end_a_line():
    messages = [user("a\u2028b\x85c"), assistant("d")]
    assert bodies(lines(messages)) == [{"messages": messages}]


def test_a_last_line_cut_at_any_byte_is_reported_and_the_rest_is_used(read):
    whole, last = lines(claude_code(2)).encode(), lines([user("导出 failed")]).encode().rstrip()
    for size in range(1, len(last)):
        [run] = read(whole + last[:size])
        assert run.body == bodies(whole.decode())[0]
        assert len(run.warnings) == 1 and run.warnings[0].startswith("Line 9 of ")


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".xz", lzma)])
def test_compressed_files(read, suffix, library):
    data = library.compress(lines(forgetful(2)).encode())
    assert read(data, f"log{suffix}")[0].body == {"messages": forgetful(2)}
    for broken in (data[:-20], b"plain text, only named so"):
        with pytest.raises(CtxfoldError, match="Cannot read"):
            read(broken, f"log{suffix}")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no messages"),
        (b"[]", "holds no messages"),
        (b'{"name": "package"}', "not a list of messages"),
        (b"role,content\nuser,hi\n", "line 1, column 1"),
        (b'{"role": "user"}\n{"role": "assis\n{"role": "user"}\n', "line 2"),
        (b'[\n{"role": "user", "content": "hi"},\n{"role": "assis', "line 3"),
        ('{"role": "user"}'.encode("utf-16"), "not UTF-8"),
        (b"\x89PNG\r\n", "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_file_is_refused_with_its_name_and_the_cause(read, data, cause):
    with pytest.raises(CtxfoldError, match=rf"log\.jsonl.*{cause}"):
        read(data)


def test_the_size_limit_holds_for_what_a_file_expands_to(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 1000)
    with pytest.raises(CtxfoldError, match="limit"):
        read(gzip.compress(b" " * 2000), "log.gz")


def test_a_damaged_log_is_replayed_or_refused(tmp_path):
    assert 50 < sum(check(seed, tmp_path) for seed in range(200)) < 200
