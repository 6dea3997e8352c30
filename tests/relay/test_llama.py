"""A real llama.cpp server. `benchmarks/proxy.py --llama` has the model answer every turn, which takes far longer."""

import pytest

from tests.relay.harness import proxy
from tests.relay.long_talk import APIS, WINDOW, hold
from tests.support.llama import llama_server


@pytest.fixture(scope="module")
def llama():
    with llama_server(WINDOW) as url:
        yield url


@pytest.mark.parametrize("api", APIS)
def test_ten_windows_of_conversation_need_the_proxy(llama, api):
    with proxy(llama) as url:
        totals = hold(url, api, turns_a_request=100)
    assert totals.largest < WINDOW and totals.cached > 100
    with pytest.raises(Exception, match="exceeds the available context size"):
        hold(llama, api, turns_a_request=100)
