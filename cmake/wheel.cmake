# What a wheel holds beside python/hone. scikit-build-core installs only this component, into site-packages.
install(TARGETS hone RUNTIME DESTINATION hone/bin COMPONENT wheel)
# The tasks that hone.hotspots and hone.compile can recognise in a model.
install(DIRECTORY tasks/layernorm tasks/rmsnorm tasks/rope tasks/softmax tasks/swiglu
                  tasks/attention_backward tasks/linear_cross_entropy tasks/moe
        DESTINATION hone/tasks COMPONENT wheel)
