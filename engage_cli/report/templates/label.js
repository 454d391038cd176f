const video = document.querySelector("video");
const choices = [...document.querySelectorAll("[data-label]")];
const part = (id) => document.getElementById(id);
let state = null;
let busy = true;
// A label counts only once its window has begun to play, so a doubled key labels nothing unseen.
let seen = false;

function say(text, error = false) {
  part("message").textContent = text;
  part("message").className = error ? "error" : "";
}

function enable() {
  for (const button of choices) button.disabled = busy || !seen;
  part("play").disabled = part("again").disabled = busy || !state?.window;
  part("undo").disabled = busy || !state?.labelled;
}

async function ask(name, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(name, options).catch(() => {
    throw new Error("engage label is not running. Start it again, and open its new address.");
  });
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply;
}

function play() {
  video.play().catch((error) => {
    if (error.name === "NotAllowedError") say("Press Space to play.");
  });
}

async function show() {
  seen = false;
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
  state = await (await ask("state")).json();
  part("stage").textContent = state.stage;
  part("labelled").textContent = state.labelled;
  part("name").textContent = state.window?.name ?? "";
  part("silent").hidden = state.window?.sound ?? true;
  if (state.window) {
    video.src = URL.createObjectURL(await (await ask(`video/${state.turn}`)).blob());
    play();
  }
}

async function work(task) {
  busy = true;
  enable();
  await task().catch((error) => say(error.message, true));
  busy = false;
  enable();
}

function change(name, fields, confirmation) {
  work(async () => {
    const { done } = await (await ask(name, { turn: state.turn, ...fields })).json();
    say(done ? confirmation : "Nothing was changed, since another tab had moved on.", !done);
    await show();
  });
}

for (const button of choices) {
  const { label } = button.dataset;
  button.onclick = () => change("label", { label }, `Saved: ${label}`);
}
part("undo").onclick = () => change("undo", {}, "Undone. Label this window again.");
part("play").onclick = () => (video.paused ? (say(""), play()) : video.pause());
part("again").onclick = () => ((video.currentTime = 0), play());
video.ontimeupdate = () => {
  seen ||= video.currentTime > 0;
  enable();
};
video.onerror = () => say("This browser cannot play H.264 video. Use another one.", true);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // Digits go by their place, since some keyboards need Shift for them.
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
  const button = [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === key);
  if (!button) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "keydown" && !event.repeat) button.click();
}
// Before the video's own controls and a focused button, which would act on Space too.
addEventListener("keydown", onKey, true);
addEventListener("keyup", onKey, true);
work(show);
