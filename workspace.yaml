load_from:
  - python_module: {module_name: darpan_dagster.definitions, location_name: darpan}
