# keepat's settings. Copy what you need to config.yaml; `keepat doctor` says where that is.
#
# Every key is optional. Lines that are not commented out show the defaults. To use one of the
# others, remove the "#" before it. ${NAME} is replaced by that environment variable.

# The zone of schedules, quiet hours and daily caps. By default, the machine's.
#timezone: Europe/Paris

# Where the agent works for an owner's private chats. It is made if missing.
workspace: ~/keepat

# What a chat's runs may do unasked: read-only, safe (also write in the workspace) or yolo.
authority: safe

# Between these times, everything but reminders arrives without a sound.
#quiet_hours: 22:00-07:00

# The model. Without one, only reminders, scripts and watches with no prompt work.
#model:
#  provider: openai  # openai, anthropic, openrouter, gemini, ollama, llama.cpp or vllm.
#  name: some-model  # The provider's name for the model.
#  base_url: http://127.0.0.1:8080/v1  # Any OpenAI-compatible server. By default, the provider's.
#  api_key: ${OPENAI_API_KEY}  # At the provider's own address, its usual variable is the default.
#  context_window: 200000  # How many tokens it can read. Looked up when absent.
#  max_tokens: 8000  # The longest reply that it may write. By default, the server decides.
#  headers: {anthropic-workspace-id: wrkspc_01}  # More HTTP headers to send with each request.
#  price:  # USD per million tokens. Looked up when absent.
#    input: 3.0  # For the prompt.
#    output: 15.0  # For the reply.
#    cached: 0.3  # For the part of the prompt that comes from the provider's cache.

# The model that judges whether a goal is met, in the form of `model`. By default, `model`.
#judge_model: {provider: anthropic, name: some-small-model}

# Models that take over, in order, during an outage. Each has the form of `model`.
#fallback: [{provider: ollama, name: some-local-model}]

# An OpenAI-compatible endpoint that transcribes voice notes, in the form of `model`.
#transcription: {provider: openai, name: whisper-1}

# Coding agents that can do the work, by name. claude, codex, opencode and gemini need no keys.
# With no `model`, the first is the default, and also the judge.
#workers:
#  mine:
#    command: my-agent  # A program that speaks the Agent Client Protocol.
#    args: [--acp]  # Its arguments.
#    env: {MY_AGENT_MODEL: large}  # Variables for it.
#    paths: [~/.my-agent]  # Where it keeps its sign-in and sessions. It may write there.

# The Telegram bot. It starts when there is a token.
telegram:
#  token: ${TELEGRAM_BOT_TOKEN}  # From @BotFather.
  owners: []  # User ids that may do everything. With none, `keepat run` prints a pairing code.
  approvers: []  # User ids that may also answer the cards of a chat they are in.
  members: []  # User ids that may talk, and manage their chat's jobs up to `safe`.
  api_url: https://api.telegram.org  # Change it for a Bot API server of your own.

# The Discord bot. It starts when there is a token.
discord:
#  token: ${DISCORD_BOT_TOKEN}  # From the Bot page of your Discord application.
  owners: []  # User or role ids that may do everything.
  approvers: []  # User or role ids that may also answer the cards of a chat they are in.
  members: []  # User or role ids that may talk, and manage their chat's jobs up to `safe`.
  api_url: https://discord.com/api/v10  # Change it for a proxy.
  gateway_url: wss://gateway.discord.gg/  # Change it for a proxy.

# Caps on spending and on each run. The turns that an owner types are not held by the first three.
limits:
  daily_usd: 5  # Work is held at this cost per day, and goals at 80% of it.
  monthly_usd: 50  # Work is held at this cost per month.
  daily_tokens: 5000000  # The same in tokens, which also holds a free model.
  parallel_runs: 64  # Background runs at work at once. An eighth are kept from any one chat.
  parallel_calls: 18  # How many of those may be calling a model, shared in the same way.
  run_steps: 100  # Steps in one run.
  run_minutes: 30  # Minutes that one run may spend in model and tool calls.
  run_tokens: off  # Tokens in one run.
  run_usd: off  # The cost of one run.

# Goals.
goals:
  max_turns: 20  # A goal stops for you after this many turns. 0 means no limit.

# Loops, quiet tasks and heartbeats.
watch:
  recheck: 12h  # The model wakes after this long even if no probe has changed.

# What the agent's commands get besides the workspace and the system's own files.
sandbox:
  read: []  # Paths that they may read, such as ~/Documents/notes.
  env: []  # Names of environment variables that they are given.

# The `fetch` tool and probes of a URL.
fetch:
  allow: []  # Private hosts that they may reach unasked, such as nas.local or 127.0.0.1:9090.

# Gives the agent `web_search`.
#search:
#  provider: brave  # searxng, brave or tavily.
#  base_url: http://127.0.0.1:8888  # Where your SearXNG is.
#  api_key: ${BRAVE_API_KEY}  # Brave's or Tavily's key.

# Takes events at POST /hooks/NAME, for triggers.
#webhooks:
#  listen: "127.0.0.1:8787"  # The host and port. Off by default.
#  secret: ${WEBHOOK_SECRET}  # A bearer token, or the secret of GitHub's signature.

# Who is told when something needs you and its chat is closed or cannot be reached: `desktop`,
# a chat's address such as telegram:1001, or either of the two forms below.
notify:
  - desktop
#  - ntfy: https://ntfy.sh/my-secret-topic  # The URL of an ntfy topic.
#  - webhook: https://example.org/keepat  # A URL that gets each notice as JSON.
#    secret: ${NOTIFY_SECRET}  # The key that signs a webhook, or ntfy's access token.

# Profiles, by name, for `/agent` and `--agent`. The default one is `assistant`.
#agents:
#  coder:
#    instructions: Keep changes small and run the tests.  # Added to the prompt of its runs.
#    model: some-model  # The name of the model that it uses.
#    workspace: ~/code  # Where it works.
#    tools: [shell, read_file, edit_file]  # The only tools that it gets. By default, all.
#    loops: {critic: {template: critic}}  # Made in each chat bound to it; see `loops`.

# Inner loops, by name, that are made when the bot starts.
#loops:
#  triage:
#    goal: Sort new inbox mail.  # Its standing goal.
#    template: blank  # Start from consolidator, researcher, critic, reflector or blank.
#    schedule: every 1h  # When a timer wakes it. By default, only on demand.
#    tools: [read_file, fetch]  # The only tools that it gets. By default, all.
#    model: some-model  # The name of the model that it uses.
#    authority: safe  # What its runs may do unasked.
#    chat: telegram:1001  # Its home chat. By default, the first owner's.

# A mailbox that the agent may read, over IMAP. `keepat setup` writes this.
#mail:
#  user: me@example.org  # The name that you sign in with.
#  password: ${MAIL_PASSWORD}  # An app password.
#  host: imap.example.org  # The IMAP server. For the usual providers, `user` is enough.
#  port: 993  # By default 993, or 143 with starttls or plain.
#  security: auto  # tls, starttls or plain. auto is never plain, except on this machine.
#  folder: INBOX  # Where it looks, unless it is asked for another folder.
#  chats: ["discord:1234"]  # Chats that may read it besides the owners' private ones.

# Calendars that the agent may read, by name. `NAME: URL` is enough.
#calendars:
#  family:
#    url: https://calendar.example.org/private/basic.ics  # Its private ICS address.
#    chats: ["discord:1234"]  # Chats that may read it besides the owners' private ones.

# MCP servers, by name. `keepat mcp add` writes these, and those from a README load as pasted.
#mcpServers:
#  time:
#    command: uvx  # The program of a server that speaks over stdio.
#    args: [mcp-server-time]  # Its arguments.
#    env: {TZ: Europe/Paris}  # Variables for it.
#    cwd: ~/servers  # The folder that it starts in. By default, your home.
#    timeout: 120  # The seconds that it has to answer a call.
#    trust: read-only  # What runs unasked: none, read-only (by its hints), all, or a list of tools.
#    disabled_tools: [convert_time]  # Tools that the agent does not get.
#    chats: ["discord:1234"]  # Chats that get its tools besides the owners' private ones.
#  tracker:
#    url: https://mcp.example.org/mcp  # The address of a server that speaks over HTTP.
#    headers: {Authorization: "Bearer ${TRACKER_TOKEN}"}  # Headers for each request to it.
#    type: http  # http, or sse for a server with the older transport.
#    client_id: my-app  # For sign-in, if the server makes you register an OAuth app yourself.
#    client_secret: ${TRACKER_SECRET}  # That app's secret.
#    scope: read  # What to ask for at sign-in. By default, what the server suggests.

# The service that `keepat service install` sets up.
service:
  memory_mb: 1024  # It restarts once the bot's own process has used more than this.
