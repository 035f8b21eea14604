from list_signatures import OUT_OF_DATE, forget_kernels, unlisted

from forewarn.base.compiling.loading import used


def test_the_monitor_needs_no_kernel_that_compile_leaves_out(embedded, model, patient):
    forget_kernels()
    monitor = embedded(model)
    monitor.send(patient("a"))
    monitor.send([{**patient("a")[-1], "value": 40, "available": "2024-03-04T10:00"}])
    assert monitor.case(monitor.items("alarm")[0].id)
    assert used and not unlisted(), OUT_OF_DATE
