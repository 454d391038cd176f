"""What test_cluster.py has the workers run. It imports little, so that they start quickly."""

import os
import signal
import time
from pathlib import Path


def note(folder, name):
    with Path(folder, name).open("a") as file:
        file.write(f"{os.environ['ENGAGE_TEST_MARK']} {os.getpid()}\n")


def notes(folder, name):
    path = Path(folder, name)
    return [row.split() for row in path.read_text().splitlines()] if path.exists() else []


def meet(folder, workers=2):
    """Wait for the other workers, so that a quick one cannot do everything alone."""
    note(folder, "workers")
    for _ in range(1200):
        if len(notes(folder, "workers")) >= workers:
            return
        time.sleep(0.05)


def watched(folder, is_fatal, make, link):
    """Work with the quick networks. The first worker to send what `is_fatal` is killed."""
    import fakes

    from engage_cli.steps import detect

    fakes.use_quick_networks(setattr)
    load, send = detect.load_detector, link.send
    detect.load_detector = lambda *given: note(folder, "loads") or load(*given)

    def dying(value):
        if is_fatal(value) and not notes(folder, "killed"):
            note(folder, "killed")
            while not link.outbox.empty():
                time.sleep(0.05)
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)
        send(value)

    link.send = dying
    work = make(link)
    meet(folder)
    return work


def never(value):
    return False


def is_third_window(item):
    return getattr(getattr(item, "value", None), "header", {}).get("clip") == "a/lesson@000010"


def is_second_folds_epoch(news):
    from engage_cli.workflows.cv_folds import _Advanced

    return isinstance(news, _Advanced) and news.number == 1


def squares(link):
    """13 kills its worker."""

    def work(numbers):
        for number in numbers:
            if number == 13:
                os.kill(os.getpid(), signal.SIGKILL)
            link.send((number, number**2))

    return work


def whereabouts(folder, link):
    """Send the item with the worker's node, device and GPUs."""
    meet(folder, 3)
    place = os.environ["ENGAGE_TEST_MARK"], link.device, os.environ.get("CUDA_VISIBLE_DEVICES")
    return lambda items: [link.send((item, *place)) or time.sleep(0.1) for item in items]
