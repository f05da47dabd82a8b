# Runs the smoke suite on one GPU. The cluster needs Intel's GPU device plugin.
apiVersion: batch/v1
kind: Job
metadata:
  name: envforge-smoke
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsUser: 1000
        # The numeric group of /dev/dri/renderD* on your nodes.
        supplementalGroups: [109]
      containers:
        - name: smoke
          # From `envforge image lts-2350 --push registry.example.com/envforge:lts-2350`.
          image: registry.example.com/envforge:lts-2350
          command: ["envforge", "smoke", "--hardware"]
          resources:
            limits:
              # gpu.intel.com/xe for a GPU on the xe kernel driver.
              gpu.intel.com/i915: "1"
