"""The parts of XLA's xplane.proto that we read. Protobuf passes over every other field."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# By message, each field's number and type. A type in brackets is repeated.
_MESSAGES = {
    "Space": {"planes": (1, "[Plane]"), "errors": (2, "[bytes]"), "warnings": (3, "[bytes]")},
    "Plane": {
        "name": (2, "bytes"),
        "lines": (3, "[Line]"),
        "event_names": (4, "[Entry]"),
        "stat_names": (5, "[Entry]"),
    },
    "Line": {"name": (2, "bytes"), "timestamp_ns": (3, "int64"), "events": (4, "[Event]")},
    # Stats stay encoded, so that those which repeat in every launch are decoded only once.
    "Event": {"name_id": (1, "int64"), "offset_ps": (2, "int64"), "duration_ps": (3, "int64"), "stats": (4, "[bytes]")},
    "Stat": {
        "name_id": (1, "int64"),
        "unsigned": (3, "uint64"),
        "signed": (4, "int64"),
        "text": (5, "bytes"),
        "text_id": (7, "uint64"),
    },
    "Entry": {"id": (1, "int64"), "metadata": (2, "Metadata")},
    "Metadata": {"name": (2, "bytes")},
}


def _message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="xplane.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label = "LABEL_REPEATED" if kind.startswith("[") else "LABEL_OPTIONAL"
            kind = kind.strip("[]")
            if kind in _MESSAGES:
                message.field.add(name=name, number=number, label=label, type="TYPE_MESSAGE", type_name=f".{kind}")
            else:
                message.field.add(name=name, number=number, label=label, type=f"TYPE_{kind.upper()}")
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


_CLASSES = _message_classes()
Space = _CLASSES["Space"]
Stat = _CLASSES["Stat"]
