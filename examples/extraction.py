"""Extract an invoice. Each field is voted on, so no one reply has to be wholly right.

python examples/extraction.py [MODEL]
"""

import sys

from pydantic import BaseModel

import moot

INVOICE = """\
Harbour Tools, invoice HT-204
2 hammers at 12.50 each
1 saw at 18.00
Total due: 43.00 EUR"""


class Invoice(BaseModel):
    vendor: str
    invoice_number: str
    total: float
    currency: str
    products: list[str]


if __name__ == "__main__":
    result = moot.ask(
        "What are the details of this invoice?",
        **({"model": sys.argv[1]} if sys.argv[1:] else {}),
        documents=[INVOICE],
        method="self-consistency",
        output_schema=Invoice,
        vote="fields",
        samples=5,
        lead=3,
        max_tokens=160,
    )
    for path, field in result.fields.items():
        print(f"{path}: {field['value']} ({field['agreement']:.0%} agree)")
    for note in result.notes:
        print(f"Note: {note}")
    if result.structured:
        print(repr(Invoice(**result.structured)))
