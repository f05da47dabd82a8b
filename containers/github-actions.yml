# Copy this to .github/workflows/, beside an envforge.toml and envforge.lock from `envforge init`.
# Both runners need envforge on PATH.
name: gpu
on: push

jobs:
  image:
    runs-on: [self-hosted, linux]
    permissions:
      contents: read
      packages: write
    outputs:
      image: ${{ steps.push.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - run: envforge lock --check
      - id: push
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          name="ghcr.io/${GITHUB_REPOSITORY,,}/ci"
          digest=$(envforge image --locked --push "$name:latest")
          echo "image=$name@$digest" >> "$GITHUB_OUTPUT"

  test:
    needs: image
    runs-on: [self-hosted, linux]
    container:
      image: ${{ needs.image.outputs.image }}
      options: --device /dev/dri -v /dev/dri/by-path:/dev/dri/by-path:ro
      credentials:
        username: ${{ github.actor }}
        password: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - run: envforge smoke --hardware --junit smoke.xml

  # With no container, for a profile that runs natively on the runner.
  native:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - run: envforge env --locked --format github >> "$GITHUB_ENV"
      - run: envforge doctor
