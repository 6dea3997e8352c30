import base64
import io
import random
import struct
import wave

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from ctxfold.messages import Media, Message, Part
from ctxfold.tokens import count_tokens, counter_for


def png(width, height):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return header + random.Random(0).randbytes(50_000)


def wav(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as recording:
        recording.setparams((1, 2, 8_000, 0, "NONE", ""))
        recording.writeframes(bytes(16_000 * seconds))
    return file.getvalue()


def pdf(pages, words):
    writer, file, stream = pypdf.PdfWriter(), io.BytesIO(), DecodedStreamObject()
    stream.set_data(b"BT /F 9 Tf (" + b"word " * words + b") Tj ET")
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Times")}
    )
    fonts = DictionaryObject({NameObject("/Font"): DictionaryObject({NameObject("/F"): font})})
    for _ in range(pages):
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = fonts
        page.replace_contents(stream.clone(writer, force_duplicate=True))
    writer.write(file)
    return file.getvalue()


def cost(model, kind, content, detail=""):
    counter, media = counter_for(model), Media(kind, base64.b64encode(content).decode(), detail)
    return counter.message(Message("user", (Part("media", media=(media,)),))) - counter.message(Message("user", ()))


@pytest.mark.parametrize(
    ("model", "width", "height", "detail", "tokens"),
    [
        ("gpt-4o", 1024, 1024, "", 85 + 4 * 170),
        ("gpt-4o", 2048, 4096, "high", 85 + 6 * 170),
        ("gpt-4o", 4096, 8192, "low", 85),
        ("gpt-4o-mini", 100, 100, "", 2_833 + 5_667),
        ("gpt-5", 1024, 1024, "", 70 + 4 * 140),
        ("gpt-4.1-mini", 1024, 1024, "", 1_659),
        ("gpt-5.4", 4000, 4000, "high", 3_000),
        ("gpt-5.6", 3200, 3200, "auto", 12_000),
        ("claude-sonnet-4-5", 1000, 1000, "", 36 * 36 + 4),
        ("claude-sonnet-4-5", 4000, 3000, "", 1_568 + 4),
        ("claude-opus-5", 4000, 3000, "", 4_784 + 4),
        ("gemini-2.5-flash", 300, 300, "", 258),
        ("gemini-2.5-flash", 1500, 1500, "", 4 * 258),
        ("gemini-3-pro", 10, 10, "", 1_120),
        ("gemini-3-pro", 10, 10, "low", 280),
    ],
)
def test_images_follow_the_providers_formula(model, width, height, detail, tokens):
    assert cost(model, "image", png(width, height), detail) == tokens


def test_an_image_inside_a_result():
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png(280, 280)).decode()}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "image", "source": source}]}
    assert 100 < count_tokens([{"role": "user", "content": [result]}], "claude-sonnet-4-5") < 130


def test_documents_cost_their_pages_and_text():
    assert cost("gemini-2.5-pro", "pdf", pdf(20, 1)) == 20 * 258
    assert cost("gpt-4o", "pdf", pdf(20, 300)) - cost("gpt-4o", "pdf", pdf(20, 100)) == 20 * 200


def test_recordings_cost_their_duration():
    assert (cost("gemini-2.5-pro", "audio", wav(5)), cost("gpt-audio", "audio", wav(5))) == (160, 50)


def test_a_streamed_recording_is_as_long_as_its_bytes():
    endless = wav(5)[:40] + b"\xff" * 4 + wav(5)[44:]
    assert cost("gemini-2.5-pro", "audio", endless) == pytest.approx(160, abs=1)


def test_a_text_file_costs_its_text():
    assert cost("gpt-4o", "file", b"one two three") == 3


@pytest.mark.parametrize("kind", ["image", "pdf", "audio", "video", "file"])
@pytest.mark.parametrize("data", ["", "a", "not base64 中文"])
def test_linked_or_unreadable_media_has_an_assumed_cost(kind, data):
    assert counter_for("gemini-2.5-pro").message(Message("user", (Part("media", media=(Media(kind, data),)),))) > 250


@pytest.mark.parametrize(
    ("kind", "content"),
    [("image", png(9, 9)[:40]), ("pdf", pdf(1, 5)), ("audio", wav(1)[:200])],
    ids=["png", "pdf", "wav"],
)
def test_damaged_media_is_still_counted(kind, content):
    rng = random.Random(kind)
    for _ in range(100):
        damaged = bytearray(content[: rng.randrange(len(content) // 2, len(content) + 1)])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        assert 0 <= cost("gpt-4o", kind, damaged) < 5_000
