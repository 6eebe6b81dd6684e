# The versions of Python and Go that the tests profile, besides Debian's.

PYTHON_VERSIONS := 3.9 3.10 3.11 3.12 3.13 3.14

.PHONY: pythons newer-go
test-programs: pythons newer-go

pythons:
	$(Q)for version in $(PYTHON_VERSIONS); do \
	    scripts/conda-install.sh $(BUILD)/pythons/$$version python=$$version || exit; \
	done
	$(Q)scripts/conda-install.sh $(BUILD)/pythons/3.14t python=3.14 python-freethreading

newer-go:
	$(Q)scripts/conda-install.sh $(BUILD)/go/1.26 go-nocgo=1.26
