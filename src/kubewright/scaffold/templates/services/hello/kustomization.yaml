namespace: hello
resources:
  - hello.yaml
configMapGenerator:
  - name: page
    literals:
      - index.html=Hello from %%name
