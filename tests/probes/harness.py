"""What every probe does around its training. It runs inside the job, on Python 3.6 and later."""

import argparse
import hashlib
import tempfile

from estimators import Run


def digest(arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def probe(launches, save_and_reload, arrays_of=list):
    """Each launch returns what it trained and its losses. `arrays_of` finds the weights in the former."""
    by_name = {launch.__name__: launch for launch in launches}
    parser = argparse.ArgumentParser()
    parser.add_argument("--launch", choices=sorted(by_name), default="single")
    trained, losses = by_name[parser.parse_args().launch]()
    weights = digest(arrays_of(trained))
    with tempfile.TemporaryDirectory() as folder:
        if digest(arrays_of(save_and_reload(trained, folder))) != weights:
            raise SystemExit("The reloaded model has other weights than the saved one.")

    run = Run.get_context()
    run.log("first_loss", float(losses[0]))
    run.log("last_loss", float(losses[-1]))
    run.log("weights", weights)
