id: orders
name: Shop orders against the ERP
left:
  label: Shop
  records: data.orders.edges
  key: [{field: node.id, normalizer: SHOPIFY_GID_TAIL}]
right:
  label: ERP
  key: [order_id]
  where: "status <> 'draft'"
  date_format: "%d.%m.%Y %H:%M"
  timezone: Europe/Berlin
rules:
  - {id: total, left: node.total.amount, right: amount, as: number, tolerance: 0.01, severity: ERROR}
  - {id: currency, left: node.total.currencyCode, right: currency, severity: ERROR}
  - {id: status, left: node.financialStatus, right: status, normalizer: CASE_FOLD}
  - {id: ordered, left: node.createdAt, right: ordered_at, as: timestamp, tolerance: 1m}
  - id: tracked
    check: "right.shipped <> 'yes' OR right.tracking IS NOT NULL"
    severity: INFO
    message: Shipped without a tracking number
