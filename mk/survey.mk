# `make survey`: whole stacks in many programs. SURVEY_FLAGS=--help shows how to run a part of it.

.PHONY: survey survey-programs
survey:
	@scripts/setup.sh build test survey
	@$(SUBMAKE) all $(BUILD)/tests/tools/single_step survey-programs
	$(AS_ROOT) $(PYTHON) -B tests/survey/survey.py $(SURVEY_FLAGS)

survey-programs:
	$(Q)for package in ocaml=5 duckdb-cli zig; do \
	    scripts/conda-install.sh $(BUILD)/survey/$${package%=*} $$package || exit; \
	done
