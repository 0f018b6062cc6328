"""Read Kubernetes' quantities, such as 500m and 2Gi."""

from decimal import Decimal


def parse_quantity(text: str) -> Decimal:
    number = text.rstrip("imkKMGTPE")
    unit = text.removeprefix(number)
    if unit == "m":
        return Decimal(number) / 1000
    power = " KMGTPE".find(unit[:1].upper() or " ")
    return Decimal(number) * Decimal(1024 if unit.endswith("i") else 1000) ** power
