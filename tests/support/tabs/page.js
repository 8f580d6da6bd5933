// A chat page. `site` and `quirks` come from pages.py. The quirks:
//   body       other markup in place of the editor      socket     Grok talks over its WebSocket
//   xhr        it sends with XMLHttpRequest             request    it gives fetch a Request
//   pasteOnly  typing by a script is undone             deaf       sending does nothing
//   controlled the editor makes each change itself, as Lexical does
//   swap       it sends this text in place of the typed one
//   card       the markup of what a long paste becomes
//   asleep     its button stays off until `wake()`      keeps      a draft lasts through a reload
const editor = document.querySelector("textarea, [contenteditable]");
const button = document.querySelector(".send-button, .send-button-container");
const rich = editor?.isContentEditable;
let draft = ""; // as in a framework, only what the page was told of is sent
let socket;

const chatId = () => (location.pathname.startsWith(site.chatPath) && location.pathname.slice(site.chatPath.length)) || "";
const call = async (path) => (await fetch(path, { method: "POST" })).text();

function changed() {
  draft = rich ? [...editor.childNodes].map((each) => each.textContent).join("\n") : editor.value;
  if (quirks.keeps) localStorage.draft = draft;
  const off = !draft.trim() || Boolean(quirks.asleep);
  if (button) button.classList.toggle("disabled", (button.disabled = off));
}

function put(text) {
  const paragraph = (line) => {
    const made = document.createElement("p");
    made.append(line || document.createElement("br"));
    return made;
  };
  if (rich) editor.replaceChildren(...text.split("\n").map(paragraph));
  else editor.value = text;
  changed();
}

function wake() {
  quirks.asleep = false;
  changed();
}

function framed(value) {
  const payload = new TextEncoder().encode(JSON.stringify(value));
  const bytes = new Uint8Array(5 + payload.length);
  new DataView(bytes.buffer).setUint32(1, payload.length);
  bytes.set(payload, 5);
  return bytes;
}

function requestFor(chat, text) {
  if (site.name === "kimi") {
    const message = { role: "user", blocks: [{ text: { content: text } }] };
    return ["/apiv2/kimi.gateway.chat.v1.ChatService/Chat", framed({ chat_id: chat, message })];
  }
  const [path, body] = {
    grok: [`/rest/app-chat/conversations/${chat ? `${chat}/responses` : "new"}`, { message: text }],
    mistral: ["/api/chat", { chatId: chat, messageId: "u", messageInput: [{ type: "text", text }] }],
  }[site.name] ?? [`/api/v2/chat/completions?chat_id=${chat}`, { chat_id: chat, messages: [{ role: "user", content: text }] }];
  return [path, JSON.stringify(body)];
}

async function overSocket(chat, text) {
  if (!socket) {
    socket = new WebSocket(`ws://${location.host}/ws/mgw/`);
    await new Promise((opened) => (socket.onopen = opened));
  }
  socket.send(JSON.stringify({ event: { type: "conversation.item.create", item: { content: [{ text }] } } }));
  socket.send(JSON.stringify({ event: { type: "response.create", chat } }));
  await new Promise((answered) => (socket.onmessage = answered));
}

async function overHttp(path, body) {
  if (quirks.xhr) {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.send(body);
    return;
  }
  const options = { method: "POST", body };
  const response = await (quirks.request ? fetch(new Request(path, options)) : fetch(path, options));
  response.text().then((text) => (window.received = text), () => {});
}

async function send() {
  if (!draft.trim() || quirks.deaf) return;
  const text = quirks.swap ?? draft;
  put("");
  const show = (chat) => history.pushState(null, "", site.chatPath + chat);
  if (!chatId() && site.chatFirst) show(await call("/new-chat"));
  await (quirks.socket ? overSocket(chatId(), text) : overHttp(...requestFor(chatId(), text)));
  if (!chatId()) show(await call("/latest-chat"));
}

if (editor) {
  put((quirks.keeps && localStorage.draft) || "");
  editor.addEventListener("input", () => (quirks.pasteOnly || quirks.controlled ? put("") : changed()));
  editor.addEventListener("beforeinput", (event) => {
    if (!quirks.controlled) return;
    event.preventDefault();
    put(event.data ?? "");
  });
  editor.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (site.name !== "kimi" || text.length < 4000) return put(text);
    document.querySelector("#composer").insertAdjacentHTML("afterbegin", quirks.card ?? '<div id="card"><b>TXT</b></div>');
  });
  if (button) button.addEventListener("click", send);
  else if (editor.closest("form")) editor.closest("form").onsubmit = (event) => (event.preventDefault(), void send());
  else editor.addEventListener("keydown", (event) => event.keyCode === 13 && (event.preventDefault(), send()));
}
