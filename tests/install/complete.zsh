# complete.zsh LINE: types LINE and a tab into an interactive zsh, and prints the line that results.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'autoload compinit; compinit -u -D; show() { print -r -- "<""<$BUFFER>"">"; }'
zpty -w shell 'zle -N show; bindkey "^T" show; print "rea""dy"'
zpty -r shell output '*ready*'
zpty -w -n shell "$1"$'\t\C-t'
zpty -r shell output '*<<*>>*'
zpty -d shell
print -r -- "${${output##*<<}%%>>*}"
