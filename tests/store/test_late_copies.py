"""A call that was sent again can still arrive by its first way, much later."""

import socket

from tests.conftest import inbox_of, open_store
from tests.support.inspection import Raw, assert_sound_and_erasable
from tests.support.proxy import Proxy
from tests.support.samples import publish
from tests.support.servers import HOST


def test_a_publish_that_arrives_again_after_its_store_has_closed_changes_nothing(server, namespace):
    sent = []
    with Proxy(server.port) as proxy, open_store(proxy.url, namespace=namespace) as store:
        inbox = inbox_of(store).for_tenant("acme")
        publish(inbox, session_id="loads the script")
        proxy.should_drop = sent.append
        publish(inbox)
        proxy.should_drop = lambda request: False

    with open_store(server.url, namespace=namespace) as store:
        raw = Raw(store)
        before = {key: raw.value(key) for key in raw.data_keys()}
        with socket.create_connection((HOST, server.port)) as late:
            late.sendall(b"".join(sent) + b"ECHO done\r\n")
            assert b"done\r\n" in late.makefile("rb")
        assert {key: raw.value(key) for key in raw.data_keys()} == before
        assert_sound_and_erasable(store)
