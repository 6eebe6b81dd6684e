# Prints a page with each of its style sheets and scripts in place of the line that names it.
function paste(tag, name,    path, line, status) {
    path = folder "/" name
    print "<" tag ">"
    while ((status = getline line < path) > 0)
        print line
    if (status < 0) {
        print FILENAME ": cannot read " path > "/dev/stderr"
        exit 1
    }
    print "</" tag ">"
}

BEGIN { FS = "\"" }
/^<link rel="stylesheet" href=/ { paste("style", $4); next }
/^<script src=/ { paste("script", $2); next }
{ print }
