id: bank
name: Bank statement against the ledger
batches: transactions # what stays unmatched is brought forward
left:
  label: Bank
  date_format: "%d/%m/%Y"
  record_id: Bank ref
  fields:
    amount: "coalesce(number(`Paid in`), 0) - coalesce(number(`Paid out`), 0)"
    invoice: "extract(upper(Details), 'INV(?:OICE)?[- ]?([0-9]+)')"
    cheque: "extract(Details, 'CHEQUE 0*([0-9]+)')"
right:
  label: Ledger
  record_id: entry
  fields:
    invoice: "extract(document, 'INV-([0-9]+)')"
    cheque: "extract(document, 'CHQ ([0-9]+)')"
match:
  - id: invoice
    when: [invoice, {field: amount, as: number}]
  - id: cheque # however long it takes to clear
    when: [cheque, {field: amount, as: number}]
  - id: deposit # the receipts on one slip are one line at the bank
    right: {group_by: [slip], sum: [amount]}
    when: [{field: amount, as: number}, {field: date, as: date, tolerance: 3d}]
  - id: amount
    sets: true # three tickets of one day match three receipts
    when:
      - {field: amount, as: number}
      - {field: date, as: date, tolerance: 3d}
      - {field: invoice, if_present: true} # two different invoices are no match
      - {field: cheque, if_present: true}
  - id: short-paid
    suggest: true
    when: [invoice, {field: amount, as: number, tolerance: 2%}]
rules:
  - {field: amount, as: number}
