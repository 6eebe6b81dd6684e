# The image, the plain manifest, and `make test-cluster`: a one-node cluster in a guest.

IMAGE_ARCH = $(shell dpkg --print-architecture)
IMAGE      = $(BUILD)/smolder-$(VERSION)-image-$(IMAGE_ARCH).tar
CLUSTER   := $(BUILD)/vm/cluster
CLUSTER_PROGRAMS := $(BUILD)/kubectl/bin/kubectl $(addprefix $(BUILD)/kubernetes/bin/, \
                    etcd helm kube-apiserver kube-controller-manager kube-scheduler kubelet)

.PHONY: manifest image image-archive test-cluster guest-cluster kubectl
manifest: kubernetes
	$(Q)scripts/kubernetes-manifest.sh $(BUILD)/kubernetes/bin/helm >$(BUILD)/daemonset.yaml
	$(Q)mv $(BUILD)/daemonset.yaml deploy/kubernetes/daemonset.yaml

image:
	@scripts/setup.sh build cross package dist image
	@$(SUBMAKE) dist-$(IMAGE_ARCH) $(BUILD)/image-base.tar
	@$(SUBMAKE) image-archive

image-archive: $(BUILD)/image-base.tar
	$(call say,IMAGE,$(IMAGE))
	$(Q)$(AS_ROOT) scripts/build-image.sh $(IMAGE) $< \
	    $(BUILD)/smolder-$(VERSION)-linux-$(IMAGE_ARCH).tar.gz $(VERSION) $(IMAGE_ARCH)

$(BUILD)/image-base.tar: scripts/image-base.sh
	$(call say,FETCH,$@)
	$(Q)$(AS_ROOT) scripts/image-base.sh $@

test-cluster: image
	@scripts/setup.sh vm
	@$(SUBMAKE) $(BUILD)/vm/kernels.ok $(CLUSTER).ext4 $(CLUSTER)/workloads.tar
	@$(MAKE) --no-print-directory guest-cluster

guest-cluster:
	$(VM_PYTEST) tests/vm/test_cluster.py

kubectl:
	$(Q)scripts/conda-install.sh $(BUILD)/kubectl kubernetes-client=1.34

$(CLUSTER).ext4: tests/vm/cluster-disk.sh tests/vm/make-disk.sh tests/vm/init.sh | kubernetes kubectl
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/cluster-disk.sh $@ $(CLUSTER_PROGRAMS)

$(CLUSTER)/workloads.tar: tests/vm/cluster-images.sh tests/workloads/chain.c \
                          tests/workloads/python_spin.py
	$(call say,IMAGE,$@)
	$(Q)$(AS_ROOT) tests/vm/cluster-images.sh $(@D)
