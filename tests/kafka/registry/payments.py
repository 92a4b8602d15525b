"""Generated card payments, and their schema in each language."""

import datetime
import random
from decimal import Decimal

from tests.kafka.registry.writers import logical, message_class, record

CHANNELS = ["POS", "ONLINE", "ATM"]
COLUMNS = ["txn_id", "amount", "distance", "age_days", "mcc", "country", "channel", "opened"]

TYPES = {
    "txn_id": "string",
    "amount": logical("bytes", "decimal", precision=12, scale=2),
    "distance": ["null", "float"],
    "age_days": "int",
    "mcc": "int",
    "country": ["null", "string"],
    "channel": {"type": "enum", "name": "Channel", "symbols": CHANNELS},
    "opened": logical("int", "date"),
}
AVRO = record("Payment", **TYPES)
LABELLED_AVRO = record("Payment", **TYPES, label="string")

PROTO = """
syntax = "proto3";
package shop;
import "confluent/type/decimal.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
enum Channel { POS = 0; ONLINE = 1; ATM = 2; }
message Payment {
  string txn_id = 1;
  confluent.type.Decimal amount = 2;
  google.protobuf.FloatValue distance = 3;
  int32 age_days = 4;
  int32 mcc = 5;
  optional string country = 6;
  Channel channel = 7;
  google.type.Date opened = 8;
}
"""

JSON_SCHEMA = {
    "type": "object",
    "properties": {"txn_id": {"type": "string"}, "amount": {"type": "number"}},
}


def payments(count, seed=0):
    """One in ten is fraud. They have the types that Avro's serializer takes."""
    chance = random.Random(seed)
    for number in range(count):
        fraud = chance.random() < 0.1
        distance = round(chance.expovariate(1 / (60 if fraud else 15)), 1)
        yield {
            "txn_id": f"t{seed}-{number}",
            "amount": Decimal(round(chance.lognormvariate(9 if fraud else 8, 0.8))).scaleb(-2),
            "distance": distance if chance.random() < 0.9 else None,
            "age_days": chance.randrange(100 if fraud else 400),
            "mcc": chance.choices([5411, 5812, 7995], [1, 1, 3] if fraud else [6, 3, 1])[0],
            "country": chance.choices(["NL", "DE", "BR", None], [4, 3, 6 if fraud else 1, 1])[0],
            "channel": chance.choices(CHANNELS, [1, 5, 1] if fraud else [5, 2, 1])[0],
            "opened": datetime.date(2020, 1, chance.randint(3 if fraud else 1, 5)),
            "label": "fraud" if fraud else "ok",
        }


def unlabelled(payment):
    return {name: payment[name] for name in COLUMNS}


def as_json(payment):
    return payment | {"amount": float(payment["amount"]), "opened": payment["opened"].isoformat()}


def as_protobuf(payment):
    day, distance = payment["opened"], payment["distance"]
    return payment | {
        "amount": {"value": int(payment["amount"] * 100).to_bytes(5), "scale": 2},
        "distance": None if distance is None else {"value": distance},
        "opened": {"year": day.year, "month": day.month, "day": day.day},
    }


def payment_class():
    return message_class(PROTO, "shop.Payment")


def write_history(path, rows):
    lines = [list(rows[0]), *(["" if v is None else str(v) for v in r.values()] for r in rows)]
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path
