import threading

from metadata_assets.web.upkeep import _every


def test_a_chore_that_fails_is_logged_and_tried_again(caplog):
    tries, went_on = [], threading.Event()

    def sign():
        tries.append(1)
        if len(tries) == 1:
            raise OSError("No space left on device")
        went_on.set()

    with _every(0.001, sign):
        assert went_on.wait(30)
    assert "Upkeep (sign) failed" in caplog.text
