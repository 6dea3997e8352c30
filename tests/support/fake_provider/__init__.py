"""A strict stand-in for the hosted providers. It shares no code with ctxfold, so it can judge it.

check("anthropic", body)                        # the rules that the body breaks; [] if it would be accepted
sign(body, "Let me look.")                      # a thinking block that may open the reply to that body
reasoning(body, "Let me look.")                 # the same for Converse
with FakeProvider(model, window=8000) as fake:  # `model(asked: Asked) -> Reply | Failure`
    OpenAI(base_url=fake.url + "/v1", api_key="k"), Anthropic(base_url=fake.url, api_key="k")
"""

from .binding import sign, signed
from .converse import reasoning
from .replies import Call, Failure, Reply
from .rules import check
from .server import Asked, FakeProvider

__all__ = ["Asked", "Call", "Failure", "FakeProvider", "Reply", "check", "reasoning", "sign", "signed"]
