load_from:
  - python_module:
      module_name: metadata_assets.definitions
      attribute: defs
      location_name: assay
