"""The scripts that stand beside the file commands: `file_peers PEER JOB DATA MODEL`.

Each imports only its own library, since the whole process is timed.
"""

import itertools
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

BATCH = 1000


class Line(msgspec.Struct):
    text: str
    label: str


def batches(data: Path) -> Iterator[list[Line]]:
    decoder = msgspec.json.Decoder(Line)
    with data.open("rb") as file:
        while lines := list(itertools.islice(file, BATCH)):
            yield decoder.decode_lines(b"".join(lines))


def river(job: str, data: Path, saved: Path) -> None:
    from river import feature_extraction, metrics, naive_bayes

    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    if job == "predict":
        model = pickle.loads(saved.read_bytes())
    accuracy = metrics.Accuracy()
    for line in itertools.chain.from_iterable(batches(data)):
        if job == "predict":
            sys.stdout.buffer.write(msgspec.json.encode(model.predict_proba_one(line.text)) + b"\n")
            continue
        if job == "evaluate":
            accuracy.update(line.label, model.predict_one(line.text))
        model.learn_one(line.text, line.label)
    if job == "train":
        saved.write_bytes(pickle.dumps(model))


def scikit_learn(job: str, data: Path, saved: Path) -> None:
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB

    hashing = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None)
    model = pickle.loads(saved.read_bytes()) if job == "predict" else MultinomialNB()
    right = 0
    for number, lines in enumerate(batches(data)):
        counts = hashing.transform([line.text for line in lines])
        labels = [line.label for line in lines]
        if job == "predict":
            chances = model.predict_proba(counts).tolist()
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(chances))
            continue
        if job == "evaluate" and number:
            right += (model.predict(counts) == labels).sum()
        model.partial_fit(counts, labels, classes=["ham", "spam"])
    if job == "train":
        saved.write_bytes(pickle.dumps(model))
    print(right)


def vowpal_wabbit(job: str, data: Path, saved: Path) -> None:
    """Its own file driver, on a file in its own format."""
    from vowpalwabbit import Workspace

    options = {
        "evaluate": [],
        "train": ["-f", str(saved)],
        "predict": ["-t", "-i", str(saved), "-p", "/dev/stdout"],
    }
    common = ["-d", str(data), "--quiet", "--loss_function", "logistic", "--link", "logistic"]
    Workspace(arg_list=[*common, *options[job]]).finish()


def vowpal_wabbit_from_json(job: str, data: Path, saved: Path) -> None:
    """The cheapest conversion that keeps the text from being read as its format's syntax."""
    kept = bytes(c if chr(c).isalnum() or c > 127 else 32 for c in range(256)).lower()
    signs = {"spam": b"1 | ", "ham": b"-1 | "}
    converted = data.with_name("converted.vw")
    with converted.open("wb") as file:
        for lines in batches(data):
            rows = [signs[line.label] + line.text.encode().translate(kept) for line in lines]
            file.write(b"\n".join(rows) + b"\n")
    vowpal_wabbit(job, converted, saved)


if __name__ == "__main__":
    peers = {
        "river": river,
        "scikit-learn": scikit_learn,
        "vw": vowpal_wabbit,
        "vw-json": vowpal_wabbit_from_json,
    }
    peers[sys.argv[1]](sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
