id: payouts
name: Payouts against ledger lines
left:
  label: Payouts
  key: [{field: payout_id, normalizer: CASE_FOLD}]
right:
  label: Ledger
  key: [{field: Reference, normalizer: CASE_FOLD}]
  decimal: ","
  date_format: "%d.%m.%Y"
  where: "Kind <> 'closing'"
  group: {sum: [Amount]} # a payout is booked as several lines
rules:
  - {id: net, left: net, right: Amount, as: number, tolerance: 0.01, severity: ERROR}
  - {id: booked, left: arrival_date, right: Booked, as: date, tolerance: 2d}
  - {id: currency, left: currency, right: Currency, severity: ERROR}
