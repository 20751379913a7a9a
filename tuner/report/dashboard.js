// Runs in optuna-dashboard's page. It heads every view with a notice, and a study's first view and
// its note with the study's result.

const POLL_MS = 2000;
const STUDY_VIEW = /^\/dashboard\/studies\/(\d+)(\/note)?\/?$/;

const additions = document.createElement("div");
additions.id = "tuner";
additions.innerHTML = `
  <p class="notice">This dashboard is read-only: it cannot create, rename or delete a study, or edit
  a note. To delete a study, run <code>tuner delete NAME</code>.</p>
  <p class="notice" role="alert" hidden></p>
  <section aria-label="Result"></section>`;
const [, warning, panel] = additions.children;

let study; // the id of the study whose result belongs on the page, if any
let drawn = "";

function draw({ html = "", score_name = "", reason = "" }) {
  warning.textContent = reason;
  warning.hidden = !reason;
  document.body.style.setProperty("--tuner-score-name", JSON.stringify(score_name));
  if (html === drawn) return; // which keeps any selected text
  const wasOpen = panel.querySelector("details")?.open;
  panel.innerHTML = drawn = html;
  if (wasOpen) panel.querySelector("details")?.setAttribute("open", "");
}

async function refresh() {
  const asked = study;
  if (asked === undefined) return;
  const answer = await fetch(`/tuner/studies/${asked}`)
    .then((response) => response.json())
    .catch(() => ({ reason: "tuner dashboard has stopped, so this page may be out of date." }));
  if (asked === study) draw(answer);
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

// The dashboard changes views without loading a page, and may make its <main> anew.
function follow() {
  const main = document.querySelector("main");
  // The first child leaves room for the toolbar.
  if (main && additions.parentNode !== main) main.firstElementChild.after(additions);
  const viewed = location.pathname.match(STUDY_VIEW)?.[1];
  if (viewed !== study) {
    study = viewed;
    draw({});
    refresh();
  }
}

new MutationObserver(follow).observe(document.body, { childList: true, subtree: true });
follow();
setTimeout(poll, POLL_MS);
