models:
  - name: watched_payments
    description: One row is a vendor that was paid in a country on the watch list.
    config:
      meta: {owner: compliance}
    columns:
      - name: vendor_id
        data_tests: [unique]

exposures:
  - name: anti_money_laundering_report
    label: Anti-money-laundering report
    type: analysis
    description: Goes to the regulator each month.
    owner:
      name: compliance
    depends_on:
      - ref('watched_payments')
