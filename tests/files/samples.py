"""Generated data sets."""

import csv
import random

import streamnb

TOPICS = {
    "billing": "invoice refund charged card payment receipt subscription price overdue discount",
    "delivery": "parcel courier tracking late address warehouse shipped damaged customs doorstep",
    "account": "password login locked email profile reset username verify code privacy",
}
FILLER = "please help my the order today again still cannot thanks why is not was have been need"


def texts(count=300, seed=0):
    """Support requests as (text, topic), which share enough words to cause some mistakes."""
    chance = random.Random(seed)
    words = {topic: each.split() for topic, each in TOPICS.items()}
    rows = []
    for _ in range(count):
        topic = chance.choices(list(TOPICS), [5, 3, 2])[0]
        about = [topic if chance.random() < 0.8 else chance.choice(list(TOPICS)) for _ in range(4)]
        chosen = [chance.choices(words[each], range(10, 0, -1))[0] for each in about]
        chosen += chance.sample(FILLER.split(), 4) + [f"r{chance.randrange(3000)}" for _ in "ab"]
        rows.append((" ".join(chance.sample(chosen, len(chosen))), topic))
    return rows


def shop(count=300, seed=0):
    """Orders as (features, label)."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        label = int(chance.random() < 0.3)
        features = {
            "amount": round(chance.lognormvariate(3 + label, 0.8), 2),
            "age": round(chance.gauss(45 - 10 * label, 10)),
            "area": chance.choices(["01234", "94110", "10115"], [1 + 4 * label, 2, 2])[0],
            "member": chance.random() < 0.7 - 0.4 * label,
        }
        rows.append((features, label))
    return rows


def pipeline():
    from river.feature_extraction import BagOfWords

    return BagOfWords(ngram_range=(1, 2)) | streamnb.MultinomialNB()


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_texts(path, rows=None):
    write_csv(path, ["text", "label"], rows or texts())


def write_shop(path, rows=None):
    rows = rows or shop()
    write_csv(path, [*rows[0][0], "label"], [[*x.values(), y] for x, y in rows])
