"""What the commands do, as Python functions. Each imports only what it needs.

model.load_model            opens a checkpoint, an export or a shipped model
predict.predict             mmir predict
runs.train, runs.test       mmir train, mmir test
score_irstd.score_irstd     mmir score irstd; likewise score_boxes and score_wider
reports.compare             mmir report
export.export               mmir export
convert.convert             mmir convert
summary.summarize_config    mmir summary
demo.demo                   mmir demo
doctor.diagnose             mmir doctor
"""
