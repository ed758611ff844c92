// Takes the patient off the screen when the launch ends. It counts the time itself, since a
// request to ask would keep the launch alive.

const review = document.getElementById("review");
const ended = document.getElementById("ended").content;

let deadline;
// The clock is read, and no long timer set, because timers stand still while a computer sleeps.
const watch = setInterval(check, 1000);

function restart() {
  deadline = Date.now() + 1000 * review.dataset.secondsLeft;
}

function check() {
  if (Date.now() < deadline || !review.isConnected) return;
  clearInterval(watch);
  document.querySelector("main").replaceChildren(ended);
  for (const part of document.querySelectorAll(".masthead > :not(.brand), dialog")) part.remove();
  document.querySelector("h1").focus();
}

document.addEventListener("bedside:updated", restart);
document.addEventListener("visibilitychange", check);
restart();
