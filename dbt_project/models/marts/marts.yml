models:
  - name: golden_directory
    description: One row is a golden record of any entity.
    columns:
      - name: mdm_id
        description: The record's lasting id.
        data_tests: [unique]
      - name: display_name
        description: The name to show for it.
        data_tests: [not_null]

  - name: source_coverage
    description: One row is a source of an entity, with how many of its records other sources know too.

exposures:
  - name: master_data_overview
    label: Master data overview
    type: analysis
    description: The first place a steward looks after a run.
    owner:
      name: Data stewards
    depends_on:
      - ref('golden_directory')
      - ref('source_coverage')
