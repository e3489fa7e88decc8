# Where no mod runs, on Windows without Git Bash: finds a Python for launcher.py, as `run` does.

$utf8 = [Text.UTF8Encoding]::new($false)
$OutputEncoding = $utf8
$hookInput = [IO.StreamReader]::new([Console]::OpenStandardInput(), $utf8).ReadToEnd()

# A mod that has priced this launch has left its session's id.
$sessionId = [regex]::Match($hookInput, '"session_id":\s*"([^"]+)"').Groups[1].Value
if ($sessionId -and $sessionId -eq $env:WFSIM_CAP_SESSION) { exit 0 }

function Test-Within($path, $folder) {
    $plainPath, $plainFolder = "$path/", "$folder/" -replace '[\\/]+', '/'
    $plainPath.StartsWith($plainFolder, 'OrdinalIgnoreCase')
}

# Tell whether any of some options, or the variable that beats it, asks for a limit.
function Test-Set($names) {
    foreach ($name in $names) {
        $value = [Environment]::GetEnvironmentVariable("WFSIM_$name")
        if (-not $value) { $value = [Environment]::GetEnvironmentVariable("CLAUDE_PLUGIN_OPTION_$name") }
        if ("$value".Trim() -notin '', 'none', 'off') { return $true }
    }
}

$project = if ($env:CLAUDE_PROJECT_DIR) { $env:CLAUDE_PROJECT_DIR } else { $PWD.Path }
$config = if ($env:CLAUDE_CONFIG_DIR) { $env:CLAUDE_CONFIG_DIR } else { "$HOME/.claude" }
$recorded = Get-Content -LiteralPath "$config/plugins/data/wfsim-wfsim/python.txt" -Encoding UTF8 -ErrorAction Ignore
$onPath = (Get-Command py, python, python3 -CommandType Application -All -ErrorAction Ignore).Path |
    Where-Object { (Test-Within $HOME $project) -or -not (Test-Within $_ $project) }

foreach ($python in @($recorded) + @($onPath) | Where-Object { $_ -and (Test-Path -LiteralPath $_) }) {
    $isNewEnough = $null | & $python -I -S -c 'import sys; print(sys.version_info >= (3, 8))' 2>$null
    if ($isNewEnough -eq 'True') {
        $hookInput | & $python -I -S "$PSScriptRoot/launcher.py" launch
        exit 0
    }
}

$message = 'wfsim could not price this launch: it needs Python. Run: winget install Python.Python.3.13'
if (Test-Set 'CAP_USD', 'SESSION_CAP_USD', 'FIVE_HOUR_CAP_PERCENT', 'WEEKLY_CAP_PERCENT') {
    $message += "`nYour cap is NOT in force: this Claude Code is too old for it, or has mods turned off."
}
$answer = @{ systemMessage = $message }
if (Test-Set 'ASK_OVER', 'DENY_OVER') {
    $answer.hookSpecificOutput = @{
        hookEventName            = 'PreToolUse'
        permissionDecision       = 'ask'
        permissionDecisionReason = "$message`nIt has not been checked against your limit."
    }
}
ConvertTo-Json $answer -Compress
