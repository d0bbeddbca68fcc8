if (byId("answers")) startAnswers();
if (byId("differences")) startDifferences();
document.querySelectorAll(".viewer").forEach(startViewer);
openFoldsForPrint();
followAddress();
