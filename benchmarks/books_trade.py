"""Invent a month of a small company's trade, as bank lines and ledger lines whose true matches are known."""

import random
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

SYLLABLES = ["ba", "dor", "el", "fen", "gar", "hol", "in", "ka", "lum", "mer", "no", "pra", "ros", "sta", "tul", "ve"]
PRICES = [999, 1999, 4900]
MIX = {"invoice": 40, "bill": 15, "card": 14, "price": 12, "cheque": 6, "deposit": 5, "round": 5, "fee": 3}


@dataclass(frozen=True)
class Line:
    event: int  # lines of one event belong together
    kind: str
    day: date
    cents: int
    party: str = ""
    number: int = 0  # of its invoice, cheque or deposit slip
    account: int = 0


@dataclass(frozen=True)
class Trade:
    """What kinds of event there are, in which shares, and how many days the bank takes."""

    events: int = 600
    first: date = date(2026, 11, 1)
    days: int = 30
    mix: dict = field(default_factory=lambda: MIX)
    lags: tuple = (0, 0, 0, 1, 1, 2, 3)
    price_lags: tuple = (1,)
    quoted: float = 0.8  # the share of payers who give the invoice's number
    lost: float = 0.02  # the share of events that each side lacks
    accounts: int = 1
    takings: int = 0  # the most card sales of a day, which the bank pays as one sum


def invented(trade, seed):
    """The bank's lines and the ledger's, by day. What clears after the last day is only in the ledger."""
    chance = random.Random(seed)
    parties = [_name(chance) for _ in range(max(20, trade.events // 6))]
    bank, ledger = [], []
    for event, kind in enumerate(chance.choices(list(trade.mix), list(trade.mix.values()), k=trade.events)):
        day = trade.first + timedelta(event * trade.days // trade.events)
        line = Line(event, kind, day, 0, chance.choice(parties), 0, chance.randrange(trade.accounts))
        paid, booked = _event(line, trade, chance)
        fate = chance.random()
        bank += [each for each in paid if fate > trade.lost and (each.day - trade.first).days < trade.days]
        ledger += booked if fate < 1 - trade.lost else []
    for day in range(trade.days - 2 if trade.takings else 0):
        line = Line(trade.events + day, "takings", trade.first + timedelta(day), 0)
        sales = [replace(line, cents=chance.randrange(300, 9000)) for _ in range(chance.randint(3, trade.takings))]
        ledger += sales
        bank.append(replace(line, day=line.day + timedelta(2), cents=sum(each.cents for each in sales)))
    return [sorted(chance.sample(lines, len(lines)), key=lambda line: line.day) for lines in (bank, ledger)]


def _event(line, trade, chance):
    def amount(usual):
        return max(100, round(usual * chance.lognormvariate(0, 0.9)))

    def later(lags, booked, **changes):
        return replace(booked, day=booked.day + timedelta(chance.choice(lags)), **changes)

    match line.kind:
        case "invoice" | "bill":
            sign, first = (1, 20_000) if line.kind == "invoice" else (-1, 700_000)
            cents = amount(60_000) if chance.random() < 0.8 else chance.randrange(1, 40) * 2500
            booked = replace(line, cents=sign * cents, number=first + line.event)
            short = 1500 if chance.random() < 0.01 and cents > 5000 else 0  # the payer's bank took a charge
            number = booked.number if chance.random() < trade.quoted else 0
            return [later(trade.lags, booked, number=number, cents=booked.cents - short)], [booked]
        case "cheque":
            booked = replace(line, cents=-amount(40_000), number=4000 + line.event)
            return [later(range(2, 15), booked, party="")], [booked]
        case "deposit":
            parts = range(chance.randint(2, 5))
            receipts = [replace(line, cents=amount(9000), number=100 + line.event, party=_name(chance)) for _ in parts]
            return [later((0, 1, 2), line, cents=sum(each.cents for each in receipts), party="")], receipts
        case "instalments":
            booked = replace(line, kind="invoice", cents=amount(90_000), number=20_000 + line.event)
            first = booked.cents // 3
            return [later(range(9), booked, cents=cents) for cents in (first, booked.cents - first)], [booked]
        case "subscription":
            customer = line.event * 7 % (trade.events // 2)  # each is billed twice a month
            booked = replace(line, cents=PRICES[customer % 3], number=500_000 + customer * 7, party="")
            return [later(trade.lags, booked)], [booked]
        case "price":
            booked = replace(line, cents=chance.choice(PRICES))
            return [later(trade.price_lags, booked, party="")], [booked]
        case "fee":
            return [replace(line, cents=-chance.choice([250, 500, 1250]), party="")], []
        case "round":
            booked = replace(line, cents=chance.choice([-1, 1]) * chance.randrange(1, 20) * 5000)
        case _:
            booked = replace(line, cents=amount(4000) * (1 if chance.random() < 0.05 else -1))
    return [later(trade.lags, booked)], [booked]


def _name(chance):
    return " ".join("".join(chance.choices(SYLLABLES, k=size)).title() for size in (3, 2))
