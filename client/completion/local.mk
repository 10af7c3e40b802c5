bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

bashcompletion_DATA = generated/completion/cachectl generated/completion/cachemond
dist_zshcompletion_DATA = client/completion/_cachemon

# bash looks for a file of the command's name.
$(bashcompletion_DATA): client/completion/bash.sh
	$(AM_V_GEN)$(MKDIR_P) generated/completion && cat $< >$@

EXTRA_DIST += client/completion/bash.sh
CLEANFILES += $(bashcompletion_DATA)
