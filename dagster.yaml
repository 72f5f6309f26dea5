# With this, `dagster dev` in this folder uses the installation in DARPAN_HOME, and its UI asks for the secret.
instance_class: {module: darpan_dagster.instance.dev, class: DarpanInstance}
telemetry: {enabled: false}
