"""What waits for a receiver, through faults of the disk and changes of the config."""

from contextlib import closing

import pytest

from harness.programs import wait_for
from harness.servers import Webhook
from tests.events.support import read_only
from tracker.alerts import saver
from tracker.alerts.outbox import Outbox
from tracker.alerts.receivers import receivers_of
from tracker.alerts.store import Alert, AlertStore, new_id


@pytest.fixture
def store(tmp_path):
    return AlertStore(tmp_path / "alerts")


@pytest.fixture
def hooks(stack):
    return [stack.enter_context(closing(Webhook())) for _ in range(2)]


@pytest.fixture
def opened(store, stack):
    def start(*urls):
        outbox = stack.enter_context(closing(Outbox(store, 1e9, 10**9)))
        outbox.adopt({"a": receivers_of("a", urls)})
        return outbox

    return start


def post(outbox, number=0):
    alert = Alert(id=new_id(1e9 + number), rule="a", camera="yard", time=0, text=str(number))
    outbox.post(alert, b"picture")
    return alert.id


def test_what_the_disk_refused_is_saved_once_it_recovers_and_no_picture_is_dropped(store, opened, hooks):
    hooks[0].up, outbox = False, opened(hooks[0].url)
    store.folder.touch()  # so that no folder can be made
    ids = [post(outbox, number) for number in range(101)]
    assert "cannot be saved" in wait_for(lambda: outbox.saver.fault)
    store.folder.unlink()
    ids.append(post(outbox, 101))
    outbox.close()
    assert (outbox.saver.fault, store.ids()) == (None, ids[::-1])
    assert sorted(path.stem for path in store.folder.glob("*.jpg")) == ids


def test_past_the_limit_of_memory_the_oldest_pictures_go_and_recovery_needs_no_new_alert(store, opened, monkeypatch):
    monkeypatch.setattr(saver, "MAX_UNSAVED_BYTES", 2 * len(b"picture"))
    outbox = opened()
    store.folder.touch()
    ids = [post(outbox, number) for number in range(4)]
    wait_for(lambda: outbox.saver.fault)
    store.folder.unlink()
    wait_for(lambda: outbox.saver.retry() or not outbox.saver.fault)
    assert (store.ids(), sorted(path.stem for path in store.folder.glob("*.jpg"))) == (ids[::-1], ids[2:])


def test_the_spool_keeps_every_text_and_the_first_pictures_and_goes_once_they_are_saved(store, opened, monkeypatch):
    monkeypatch.setattr(saver, "MAX_SPOOLED_BYTES", 2 * len(b"picture"))
    outbox = opened()
    store.folder.touch()
    ids = [post(outbox, number) for number in range(4)]
    outbox.close()
    opened().close()
    store.folder.unlink()
    opened().close()
    assert (store.ids(), sorted(path.stem for path in store.folder.glob("*.jpg"))) == (ids[::-1], ids[:2])
    assert not list(store.folder.parent.glob("*.spool"))


def test_a_stop_says_how_many_alerts_found_no_place_at_all(store, opened, caplog):
    outbox = opened()
    with read_only(store.folder.parent):
        post(outbox)
        outbox.close()
    assert "1 alerts are lost" in caplog.text


@pytest.mark.parametrize("by", ["reload", "restart"])
def test_a_replaced_url_gets_what_waited_and_the_others_do_not_get_it_again(store, opened, hooks, by):
    (wrong, working), wrong.up = hooks, False
    outbox = opened(wrong.url, working.url)
    alert = post(outbox)
    wait_for(lambda: (stored := store.load(alert)) and len(stored.owed) == 1)
    urls = [working.url + "-mended", working.url]
    if by == "reload":
        outbox.adopt({"a": receivers_of("a", urls)})
    else:
        outbox.close()
        opened(*urls)
    wait_for(lambda: not store.load(alert).owed)
    assert len(working.posts) == 2


def test_an_alert_that_is_raised_just_before_a_stop_is_still_sent(store, opened, hooks, monkeypatch):
    monkeypatch.setattr("tracker.alerts.outbox.GRACE", 30)
    outbox = opened(hooks[0].url)
    alert = post(outbox)
    outbox.close()
    assert (len(hooks[0].posts), store.load(alert).owed) == (1, [])


def test_a_renamed_rule_still_delivers_and_a_removed_one_owes_nothing(store, opened, hooks):
    for hook in hooks:
        hook.up = False
    outbox = opened(*(hook.url for hook in hooks))
    alert = post(outbox)
    wait_for(outbox.undelivered)
    outbox.adopt({"renamed": receivers_of("renamed", [hooks[0].url])})
    hooks[0].up = True
    wait_for(lambda: hooks[0].posts and not store.load(alert).owed)
    assert not outbox.undelivered()
