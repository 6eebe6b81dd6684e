# The versions of Python, Go, Java, Node.js, PHP, Ruby and Perl that the tests profile, besides Debian's;
# and Kubernetes.

PYTHON_VERSIONS := 3.9 3.10 3.11 3.12 3.13 3.14
FREE_THREADED_VERSIONS := 3.14

.PHONY: pythons newer-go
test-programs: pythons newer-go

pythons:
	$(call from_conda,$@,python,$(PYTHON_VERSIONS))
	$(Q)for version in $(FREE_THREADED_VERSIONS); do \
	    scripts/conda-install.sh $(BUILD)/pythons/$${version}t python=$$version \
	        python-freethreading || exit; \
	done

# conda-forge has no 1.27.
newer-go:
	$(Q)scripts/conda-install.sh $(BUILD)/go/1.26 go-nocgo=1.26
	$(Q)scripts/go-install.sh $(BUILD)/go/1.27 1.27.3 $(BUILD)/go/1.26/bin/go

# `make test` takes the ends of each range, besides Debian's. `make test-runtimes` takes all.
JAVA_VERSIONS := 8 25
NODE_VERSIONS := 22 26
PHP_VERSIONS  := 8.5
RUBY_VERSIONS := 4.0
PERL_VERSIONS := 5.32

# $(call from_conda,FOLDER,PACKAGE,VERSIONS)
from_conda = $(Q)for version in $(3); do \
	    scripts/conda-install.sh $(BUILD)/$(1)/$$version $(2)=$$version || exit; \
	done

.PHONY: jdks nodes phps rubies perls
test-programs: jdks nodes phps rubies perls

jdks:
	$(call from_conda,$@,openjdk,$(JAVA_VERSIONS))
nodes:
	$(call from_conda,$@,nodejs,$(NODE_VERSIONS))
phps:
	$(call from_conda,$@,php,$(PHP_VERSIONS))
rubies:
	$(call from_conda,$@,ruby,$(RUBY_VERSIONS))
perls:
	$(call from_conda,$@,perl,$(PERL_VERSIONS))

.PHONY: kubernetes
test-programs: kubernetes

kubernetes:
	$(Q)scripts/conda-install.sh $(BUILD)/kubernetes kubernetes-server=1.34 kubernetes-helm=4 etcd=3.4

# The programs of tests/e2e/test_node_programs.py.
$(BUILD)/npm/installed: tests/workloads/node/package.json | nodes
	$(Q)mkdir -p $(@D) && cp $< $(@D)
	$(Q)PATH=$(abspath $(BUILD))/nodes/22/bin:$$PATH npm install --silent --ignore-scripts --prefix $(@D)
	$(Q)touch $@
