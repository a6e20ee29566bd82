# Fernwhistle Works, an invented company. Its three catalogs share no key.

sources:
  people:
    path: data/people.sqlite
    owner: people-team
    description: The HR system, with employees, departments and offices.
  finance:
    path: data/finance.duckdb
    owner: finance-team
    description: The ledger, with its vendors, cost centres and expense claimants.
  manufacturing:
    path: data/manufacturing
    owner: plant-systems
    description: Exports from the shop floor, as CSV, Parquet and Delta.

entities:
  person:
    owner: people-team
    tables:
      - table: people.employees
        id: employee_no
        fields:
          first_name: given_name
          last_name: family_name
          date_of_birth: birth_date
          work_email: email
          mobile: phone
          street: address
          town: city
          postcode: postcode
      - table: finance.claimants
        id: claimant_no
        fields: {payee: name, remittance_email: email, street: address, town: city, postcode: postcode}
      - table: manufacturing.operators
        id: Badge
        fields: {Forename: given_name, Surname: family_name, DOB: birth_date, Phone: phone}

  org_unit:
    owner: people-team
    tables:
      - table: people.departments
        id: department_no
        fields: {title: org_name}
        links:
          head: {column: head_employee_no, entity: person, source: people.employees}
      - {table: finance.cost_centres, id: centre_no, fields: {title: org_name}}

  location:
    owner: plant-systems
    tables:
      - table: people.offices
        id: office_no
        fields: &site {site_name: name, street: address, town: city, postcode: postcode, lat: latitude, lon: longitude}
        links:
          org_unit: {column: department_no, entity: org_unit, source: people.departments}
      - {table: manufacturing.plants, id: plant_no, fields: *site}

  vendor:
    owner: finance-team
    tables:
      - table: finance.vendors
        id: vendor_no
        fields: &vendor {trading_name: org_name, vat_number: tax_id, street: address, town: city, postcode: postcode}
      - {table: manufacturing.suppliers, id: supplier_no, fields: *vendor}

consumers:
  Spend dashboard:
    kind: dashboard
    owner: finance-team
    reads: [finance.monthly_spend]
