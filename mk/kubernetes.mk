# The image, the plain manifest, and `make test-cluster`.

.PHONY: manifest
manifest: kubernetes
	$(Q)scripts/kubernetes-manifest.sh $(BUILD)/kubernetes/bin/helm >$(BUILD)/daemonset.yaml
	$(Q)mv $(BUILD)/daemonset.yaml deploy/kubernetes/daemonset.yaml
