# Completion of serviced for fish. Load it with: serviced completion fish | source
function __serviced_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l partial (commandline --current-token --cut-at-cursor | string unescape)
    set -l offers ($words[1] __complete -- $words[2..] "$partial" 2>/dev/null)
    if test "$offers" = :files
        set -l lead (string match --regex -- '^--[^=]*=' "$partial")
        set -l paths (__fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$partial"))
        string join -- \n "$lead"$paths
    else
        string join -- \n $offers
    end
end
complete --command serviced --no-files --arguments '(__serviced_complete)'
